#ifndef KD_CLOCK_H
#define KD_CLOCK_H

#include <stdint.h>

/* Wall time since an arbitrary moment. It never runs backwards. */
int64_t kd_milliseconds(void);

#endif
