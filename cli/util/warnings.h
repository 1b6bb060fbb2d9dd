/*
 * warnings.h
 *		Warnings about what was chosen.
 */
#ifndef WARNINGS_H
#define WARNINGS_H

#include "fe_utils/simple_list.h"

extern void warn_user(const char *format, ...) pg_attribute_printf(1, 2);
extern void warnings_hold(void);
extern void warnings_release(void);
extern const SimpleStringList *warnings_given(void);

#endif /* WARNINGS_H */
