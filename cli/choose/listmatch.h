/*
 * listmatch.h
 *		The tables that a list names.
 */
#ifndef LISTMATCH_H
#define LISTMATCH_H

#include "choose/choose.h"
#include "choose/listfile.h"

extern void choose_from_list(PGconn *conn, Choice *choice, const NameList *list);
extern void check_listed_databases(void);

#endif /* LISTMATCH_H */
