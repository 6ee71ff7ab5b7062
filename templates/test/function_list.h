/* The reference's definition of each function of einsmith.model.functions, one to a line.
 *
 *   OF_REALS(name, value)     a double, from the doubles x[0], x[1] and so on
 *   OF_NUMBERS(name, value)   an esv_number of dtype `type`, from the esv_numbers z[0], z[1]...
 *   OF_I32(name, arguments)   esv_name of functions.h; argument n is WHOLE(n) or SINGLE(n)
 *
 * Helpers go in elementary.h for floats, and in functions.h for integers. Test programs do not link
 * libm. */
#ifndef ESV_FUNCTION_LIST_H
#define ESV_FUNCTION_LIST_H

#define ESV_FUNCTIONS(OF_REALS, OF_NUMBERS, OF_I32)                                                \
    OF_NUMBERS(neg, negative(z[0], type))                                                          \
    OF_NUMBERS(conj, esv_complex(z[0].re, -z[0].im))                                               \
    OF_NUMBERS(abs, without_sign(z[0], type))                                                      \
    OF_NUMBERS(sign, sign_of(z[0], type))                                                          \
    OF_NUMBERS(modulus, esv_complex(esv_hypotenuse(z[0].re, z[0].im), 0))                          \
    OF_NUMBERS(imag_part, esv_complex(esv_is_complex(type) ? z[0].im : 0, 0))                      \
    OF_NUMBERS(where, (esv_is_inexact(type) ? z[0].re != 0 : z[0].bits != 0) ? z[1] : z[2])        \
    OF_REALS(floor, esv_floor(x[0]))                                                               \
    OF_REALS(ceil, -esv_floor(-x[0]))                                                              \
    OF_REALS(round, esv_round(x[0]))                                                               \
    OF_REALS(sqrt, esv_root(x[0]))                                                                 \
    OF_REALS(rsqrt, 1 / esv_root(x[0]))                                                            \
    OF_REALS(exp, esv_exponential(x[0]))                                                           \
    OF_REALS(log, esv_logarithm(0, x[0]))                                                          \
    OF_REALS(log1p, esv_logarithm(1, x[0]))                                                        \
    OF_REALS(pow, esv_power(x[0], x[1]))                                                           \
    OF_REALS(sin, esv_sine(x[0], 0))                                                               \
    OF_REALS(cos, esv_sine(x[0], 1))                                                               \
    OF_REALS(atan2, esv_angle(x[0], x[1]))                                                         \
    OF_REALS(tanh, esv_hyperbolic_tangent(x[0]))                                                   \
    OF_REALS(sigmoid, esv_logistic(x[0]))                                                          \
    OF_REALS(erf, esv_error_function(x[0]))                                                        \
    OF_I32(rescale, WHOLE(0), WHOLE(1), WHOLE(2))                                                  \
    OF_I32(rescale_up, WHOLE(0), WHOLE(1), WHOLE(2))                                               \
    OF_I32(rescale_float, WHOLE(0), SINGLE(1))                                                     \
    OF_I32(quantise_away, WHOLE(0), SINGLE(1), SINGLE(2))                                          \
    OF_I32(quantise_even, WHOLE(0), SINGLE(1), SINGLE(2))                                          \
    OF_I32(add_saturate, WHOLE(0), WHOLE(1))                                                       \
    OF_I32(div_round, WHOLE(0), WHOLE(1))                                                          \
    OF_I32(fit_i8, WHOLE(0))                                                                       \
    OF_I32(fit_u8, WHOLE(0))                                                                       \
    OF_I32(fit_i16, WHOLE(0))                                                                      \
    OF_I32(headroom, WHOLE(0))                                                                     \
    OF_I32(shift_left, WHOLE(0), WHOLE(1))                                                         \
    OF_I32(shift_round, WHOLE(0), WHOLE(1))                                                        \
    OF_I32(fixed_exp, WHOLE(0))                                                                    \
    OF_I32(fixed_reciprocal, WHOLE(0))

#endif
