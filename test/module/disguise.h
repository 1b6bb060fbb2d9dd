/*
 * disguise.h
 *		Makes the server look like one that the extension cannot vouch for.
 */
#ifndef FASTDROP_TEST_DISGUISE_H
#define FASTDROP_TEST_DISGUISE_H

extern void disguise_install(void);

#endif /* FASTDROP_TEST_DISGUISE_H */
