/*
 * listlayout.h
 *		Where in a list the names are.
 */
#ifndef LISTLAYOUT_H
#define LISTLAYOUT_H

#include "choose/listfile.h"
#include "choose/listnames.h"

extern void list_find_names(ListText *text, const char *relkinds, ListNames *names);

#endif /* LISTLAYOUT_H */
