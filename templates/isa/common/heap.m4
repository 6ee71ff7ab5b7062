# HEAP_TEST defines ES_HAS_HEAP: whether a kernel may take its temporaries from malloc.
m4_define(«HEAP_TEST», «NEED(«malloc», «
/* Firmware for Cortex-M counts as hosted, but seldom has a heap to spare. */
#if __STDC_HOSTED__ && !(defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M')
#define ES_HAS_HEAP 1
#include <stdlib.h>
#else
#define ES_HAS_HEAP 0
#endif
»)»)
