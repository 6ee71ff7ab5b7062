/* A Cortex-M program for a loader that puts each section in place, as QEMU and debuggers do.
 * The vector table is at 0. Define es_code or es_data, ahead of this script, to move the rest. */
ENTRY(es_reset)

SECTIONS
{
    .vectors 0 : { KEEP(*(.vectors)) }
    .text (DEFINED(es_code) ? es_code : ALIGN(64)) : { *(.text .text.* .glue_7* .rodata .rodata.*) }
    .ARM.extab : { *(.ARM.extab*) }
    .ARM.exidx : { __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; }
    .data (DEFINED(es_data) ? es_data : 0x20000000) : { *(.data .data.* .got .got.*) }
    .bss (NOLOAD) : ALIGN(8) {
        __bss_start__ = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(8);
        __bss_end__ = .;
        /* The stack, until the host has said where the memory ends. */
        . += 256;
        end = .;
    }
}
