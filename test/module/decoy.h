/*
 * decoy.h
 *		Shows whether the replay of a truncation reads the whole pool.
 */
#ifndef FASTDROP_TEST_DECOY_H
#define FASTDROP_TEST_DECOY_H

extern void decoy_install(void);

#endif /* FASTDROP_TEST_DECOY_H */
