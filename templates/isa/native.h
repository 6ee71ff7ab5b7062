/* The widest vectors that the compiler's own flags give, and how many sums fit its registers. */
#ifndef ES_NATIVE_H
#define ES_NATIVE_H

#if defined(__AVX512F__)
enum { BYTES = 64, SUMS = 24 };
#elif defined(__AVX__)
enum { BYTES = 32, SUMS = 12 };
#elif defined(__aarch64__)
enum { BYTES = 16, SUMS = 24 };
#else
enum { BYTES = 16, SUMS = 12 };
#endif

#endif
