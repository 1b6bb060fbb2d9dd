/*
 * cautions.c
 *		Tells the user what else a plan would break: in the preview, or as warnings.
 *
 * A sample is taken of each code by itself, so that many of one cannot hide another.
 */
#include "postgres_fe.h"

#include "report/work.h"
#include "util/text.h"
#include "util/warnings.h"

/* Prints a line of the preview, or a warning if "out" is NULL.  Frees the text. */
static void
tell(FILE *out, char *text)
{
	if (out != NULL)
		fprintf(out, "  %s\n", printable(text));
	else
		warn_user("%s", text);
	pg_free(text);
}

/* Tells of the cautions with one code. */
static void
tell_of_code(FILE *out, const Plan *plan, const char *code, bool with_routine, uint32 limit)
{
	uint32 count = 0;

	foreach_item(item, plan)
	{
		foreach_caution(caution, item)
		{
			if (strcmp(caution->code, code) == 0 && (with_routine || !caution->routine) &&
				count++ < limit)
				tell(out, psprintf("%s %s %s", item->type, item->name, caution->text));
		}
	}
	if (count > limit)
		tell(out,
			 psprintf("... and the like for %u more (--dry-run lists them all)", count - limit));
}

/*
 * Prints a section of the preview, or warnings if "out" is NULL.  "limit" is the size of
 * a sample.  Under --quiet, a warning is not given for what a nightly job meets every time.
 */
void
print_cautions(FILE *out, const Plan *plan, uint32 limit)
{
	bool with_routine = out != NULL || !plan->database->settings->quiet;
	SimpleStringList codes = {0};

	foreach_item(item, plan)
	{
		foreach_caution(caution, item)
		{
			if (!simple_string_list_member(&codes, caution->code))
				simple_string_list_append(&codes, caution->code);
		}
	}
	if (out != NULL && codes.head != NULL)
		fputs("What else may break:\n", out);
	while (codes.head != NULL)
	{
		SimpleStringListCell *cell = codes.head;

		tell_of_code(out, plan, cell->val, with_routine, limit);
		codes.head = cell->next;
		pg_free(cell);
	}
}
