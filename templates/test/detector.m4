# test-cpu.c: ask the CPU about each level. Its having one says nothing of those with lower numbers.
USE(«vocabulary.m4»)

m4_define(«BEGIN_DETECTOR», «TEXT(«
#include <stdint.h>
») m4_define(«HELPER_ATTRIBUTES», «») m4_define(«_CASES», 0)»)

# DETECT(target, level, condition)
DEFINE(«DETECT», 3, «SPEAK($1) m4_define(«HELPER_PREFIX», «es_$1»)
    m4_define(«_CONDITION», m4_ifelse($3, , 1, $3))
    HOLD TEXT(«

static int runs_$1(void)
{
    return DETECTED;
}
#endif
»)
    RELEASE(«BLANK LINE(«#if _CONDITION») PRINT_NEEDS»)
    m4_define(«case »_CASES, «#if »_CONDITION«
    if (level == $2)
        return runs_$1();
#endif»)
    m4_define(«_CASES», m4_incr(_CASES))»)

m4_define(«END_DETECTOR», «TEXT(«

int esv_cpu_runs(int level);
int esv_cpu_runs(int level)
{
FOR(«C», _CASES, «
m4_indir(«case »C)
»)
    return level == 0;
}
»)»)

# DETECTOR_MAIN(highest level)
DEFINE(«DETECTOR_MAIN», 1, «TEXT(«

#include <stdio.h>

int main(void)
{
    for (int level = 0; level <= $1; level++) {
        if (esv_cpu_runs(level))
            printf("%d\n", level);
    }
    return 0;
}
»)»)
