/*
 * autovacuum.h
 *		Autovacuum, with our trim in place of its truncation.
 */
#ifndef FASTDROP_AUTOVACUUM_H
#define FASTDROP_AUTOVACUUM_H

extern void autovacuum_before_commit(bool ends_vacuum);

#endif /* FASTDROP_AUTOVACUUM_H */
