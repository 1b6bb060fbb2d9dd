/*
 * database.h
 *		What database.c asks of database_guard.c.
 */
#ifndef FASTDROP_DROP_DATABASE_H
#define FASTDROP_DROP_DATABASE_H

extern bool guard_lock_out_grants(Oid oid);

#endif /* FASTDROP_DROP_DATABASE_H */
