/* Repeat a sequence of kernels, with no call from Python in between. */
#include <stddef.h>

typedef struct {
    /* As in templates/bench/bench.h. */
    void (*repeat)(int form, void *const *data, const size_t *sizes, size_t count);
    int form;
    void *const *data;
    const size_t *sizes;
} cliffs_call;

void cliffs_repeat(const cliffs_call *calls, size_t length, size_t count)
{
    if (length == 1) {
        calls->repeat(calls->form, calls->data, calls->sizes, count);
        return;
    }
    while (count--) {
        for (const cliffs_call *call = calls; call < calls + length; call++) {
            call->repeat(call->form, call->data, call->sizes, 1);
        }
    }
}
