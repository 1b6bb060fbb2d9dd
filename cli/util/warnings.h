/*
 * warnings.h
 *		Warnings about what was chosen.
 */
#ifndef WARNINGS_H
#define WARNINGS_H

extern void warn_user(const char *format, ...) pg_attribute_printf(1, 2);
extern void warnings_hold(void);
extern void warnings_release(void);

#endif /* WARNINGS_H */
