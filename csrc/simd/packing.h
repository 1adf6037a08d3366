/* For each 4-bit or 8-bit mask, the numbers of its set bits in order, one to a byte. */
#ifndef KD_PACKING_H
#define KD_PACKING_H

#include <stdint.h>

/* Working down from the top bit, a set bit pushes its own number in below the others. */
#define PUSH(order, bit) ((order) << 8 | (bit))
#define ORDERS_1(order) order, PUSH(order, 0)
#define ORDERS_2(order) ORDERS_1(order), ORDERS_1(PUSH(order, 1))
#define ORDERS_3(order) ORDERS_2(order), ORDERS_2(PUSH(order, 2))
#define ORDERS_4(order) ORDERS_3(order), ORDERS_3(PUSH(order, 3))
#define ORDERS_5(order) ORDERS_4(order), ORDERS_4(PUSH(order, 4))
#define ORDERS_6(order) ORDERS_5(order), ORDERS_5(PUSH(order, 5))
#define ORDERS_7(order) ORDERS_6(order), ORDERS_6(PUSH(order, 6))

static const uint64_t packing_order[256] = {ORDERS_7(0ull), ORDERS_7(7ull)};

#endif
