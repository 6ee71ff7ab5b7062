/* Run an imported int8 model on each sample of inputs.bin, and print its outputs in hexadecimal. */
#include <stdint.h>
#include <stdio.h>

#include "nav.h"

int main(void)
{
    static int8_t input[INPUT_BYTES];
    static int8_t output[OUTPUT_BYTES];
    static unsigned char arena[NAV_INVOKE_ARENA_BYTES];
    es_status status = ES_OK;
    FILE *file = fopen("inputs.bin", "rb");
    if (!file)
        return 2;
    while (status == ES_OK && fread(input, sizeof input, 1, file) == 1) {
        status = nav_invoke_with_arena(input, output, arena);
        for (size_t i = 0; i < sizeof output; i++)
            printf("%02x", (unsigned char)output[i]);
        printf("\n");
    }
    return fclose(file) != 0 || status != ES_OK;
}
