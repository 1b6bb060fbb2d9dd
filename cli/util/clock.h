/*
 * clock.h
 *		Time that never runs backwards.
 */
#ifndef CLOCK_H
#define CLOCK_H

#include "portability/instr_time.h"

/* Call once, first of all. */
static inline void
clock_start(void)
{
#if PG_VERSION_NUM >= 190000
	pg_initialize_timing();
#endif
}

/* Milliseconds since some fixed moment. */
static inline double
clock_ms(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_MILLISEC(now);
}

#endif /* CLOCK_H */
