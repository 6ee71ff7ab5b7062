/* Steers two carts to a goal. Each step plans the whole horizon, and takes its first move. */
#include <stdio.h>
#include <string.h>

#include "mpc.h"

enum { STEPS = 60, STEPS_PER_LINE = 10 };

int main(void)
{
    /* The far end of the horizon needs less detail. */
    const double dt[MPC_HORIZON] = {0.1, 0.1, 0.1, 0.1, 0.15, 0.15, 0.15, 0.2, 0.2, 0.2, 0.3, 0.3};
    const double Q[MPC_NX][MPC_NX] = {{10, 0, 0, 0}, {0, 10, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}};
    const double R[MPC_NU][MPC_NU] = {{0.5, 0}, {0, 0.5}};
    const double goal[MPC_NX] = {1, 1, 0, 0};
    double state[MPC_NX] = {0, -0.5, 0, 0};
    double A[MPC_HORIZON][MPC_NX][MPC_NX], B[MPC_HORIZON][MPC_NX][MPC_NU];
    double L[MPC_HORIZON][MPC_NU][MPC_NU], K[MPC_HORIZON][MPC_NU][MPC_NX];
    double u[MPC_HORIZON][MPC_NU], x[MPC_HORIZON + 1][MPC_NX];

    mpc_discretise(dt, &A[0][0][0], &B[0][0][0]);
    es_status status =
        mpc_factorise(&A[0][0][0], &B[0][0][0], &Q[0][0], &R[0][0], &L[0][0][0], &K[0][0][0]);
    for (int step = 0; step <= STEPS && status == ES_OK; step++) {
        status = mpc_solve(&A[0][0][0], &B[0][0][0], &Q[0][0], &L[0][0][0], &K[0][0][0], state,
                           goal, &u[0][0], &x[0][0]);
        if (status == ES_OK && step % STEPS_PER_LINE == 0) {
            printf("positions %9.6f %9.6f   forces %9.6f %9.6f\n", state[0], state[1], u[0][0],
                   u[0][1]);
        }
        memcpy(state, x[1], sizeof state);
    }
    if (status != ES_OK) {
        fputs("the cost is not convex in the inputs\n", stderr);
        return 1;
    }
    return 0;
}
