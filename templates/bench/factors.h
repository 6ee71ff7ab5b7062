/* The functions of matrices.h, for each dtype that matrix functions take. */
#ifndef ESV_FACTORS_H
#define ESV_FACTORS_H

#include "scalar.h"

#define ELEMENT float
#define REAL float
#define TYPED(name) name##_f32
#include "matrices.h"

#define ELEMENT double
#define REAL double
#define TYPED(name) name##_f64
#include "matrices.h"

#define ELEMENT float complex
#define REAL float
#define TYPED(name) name##_c64
#include "matrices.h"

#define ELEMENT double complex
#define REAL double
#define TYPED(name) name##_c128
#include "matrices.h"

#endif
