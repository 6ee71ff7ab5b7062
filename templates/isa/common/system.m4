# SYSTEM_HAS(hwcap bit, sysctl name, Windows feature): whether the operating system reports an
# extension, and so saves its registers. An empty name or feature is one that it never reports.
DEFINE(«SYSTEM_HAS», 3, «NEED(«features», «
#if defined(__linux__) || defined(__FreeBSD__)
#include <sys/auxv.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(_WIN32)
#ifdef __cplusplus
extern "C"
#endif
__declspec(dllimport) int __stdcall IsProcessorFeaturePresent(unsigned long);
#endif
»)HELPER(«has_hwcap$1», «int», «void», «
#if defined(__linux__)
    return (int)(getauxval(AT_HWCAP) >> $1 & 1);
#elif defined(__FreeBSD__)
    unsigned long bits = 0;
    return elf_aux_info(AT_HWCAP, &bits, sizeof bits) == 0 && (bits >> $1 & 1);
WHEN(m4_ifelse($2, , 0, 1), «
#elif defined(__APPLE__)
    int present = 0;
    size_t size = sizeof present;
    return sysctlbyname("hw.optional.arm.$2", &present, &size, NULL, 0) == 0 && present;
»)
WHEN(m4_ifelse($3, , 0, 1), «
#elif defined(_WIN32)
    return IsProcessorFeaturePresent($3) != 0;
»)
#else
    return 0;
#endif
»)()»)
