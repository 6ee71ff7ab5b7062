/* Functions of the formula language on C's own types, for the reference and the plain loops.
 * Each is esv_NAME, with the arguments that the model gives it. */
#ifndef ESV_FUNCTIONS_H
#define ESV_FUNCTIONS_H

#include <stdint.h>

#endif
