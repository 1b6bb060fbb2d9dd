/*
 * starve.h
 *		Makes one allocation fail.
 */
#ifndef FASTDROP_TEST_STARVE_H
#define FASTDROP_TEST_STARVE_H

extern void starve_current_context(void);

#endif
