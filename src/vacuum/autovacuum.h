/*
 * autovacuum.h
 *		Autovacuum, with our trim in place of its truncation.
 */
#ifndef FASTDROP_VACUUM_AUTOVACUUM_H
#define FASTDROP_VACUUM_AUTOVACUUM_H

extern void autovacuum_before_commit(bool ends_vacuum);

#endif /* FASTDROP_VACUUM_AUTOVACUUM_H */
