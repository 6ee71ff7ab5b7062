/* Show the imported network a picture of vertical stripes. */
#include <stdio.h>

#include "stripes.h"

int main(void)
{
    float picture[8 * 8];
    float chances[2];
    for (int i = 0; i < 8 * 8; i++)
        picture[i] = (float)(i % 2);
    if (stripes_invoke(picture, chances) != ES_OK)
        return 1;
    printf("vertical %.3f, horizontal %.3f\n", chances[0], chances[1]);
    return 0;
}
