/* The runner for emulators and boards. It needs only libc, with printf and malloc working.
 * Firmware with a main of its own defines ESV_NO_MAIN and calls esv_run, which gives 0 if all pass.
 */
#include "isolate.h"
#include "region.h"

int esv_run(void);

static int run(int argc, char **argv)
{
    if (!esv_configure(argc, argv)) {
        return 2;
    }
    bool failed = false;
    for (size_t kernel = 0; kernel < esv_generated.kernel_count; kernel++) {
        for (int level = 0; level < esv_generated.level_count; level++) {
            if (esv_is_selected(kernel, level)) {
                failed |= esv_report(kernel, level)->outcome == ESV_FAIL;
            }
        }
    }
    esv_report_end();
    return failed;
}

int esv_run(void)
{
    return run(0, NULL);
}

#ifndef ESV_NO_MAIN
int main(int argc, char **argv)
{
    return ESV_BOARD ? esv_run() : run(argc, argv); /* start-up code may pass anything */
}
#endif
