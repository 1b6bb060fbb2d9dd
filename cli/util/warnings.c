/*
 * warnings.c
 *		Keeps warnings back until the question is asked, so that a long preview
 *		cannot scroll them away.  None is lost, however the program exits.
 */
#include "postgres_fe.h"

#include "cli.h"
#include "util/text.h"
#include "util/warnings.h"

static bool holding;
static SimpleStringList held;
static SimpleStringList given;

/* Not for use while jobs run.  --quiet does not hide it, and names in it need no escaping. */
void
warn_user(const char *format, ...)
{
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	simple_string_list_append(&given, text);
	if (holding)
		simple_string_list_append(&held, text);
	else
		pg_log_warning("%s", printable(text));
}

void
warnings_hold(void)
{
	holding = atexit(warnings_release) == 0;
}

void
warnings_release(void)
{
	for (SimpleStringListCell *cell = held.head; holding && cell != NULL; cell = cell->next)
		pg_log_warning("%s", printable(cell->val));
	holding = false;
}

/* Returns every warning so far, for the JSON. */
const SimpleStringList *
warnings_given(void)
{
	return &given;
}
