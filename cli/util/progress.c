/*
 * progress.c
 *		Shows progress: a bar that redraws itself on a terminal, and an
 *		occasional plain line anywhere else.
 */
#include "postgres_fe.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "cli.h"
#include "util/clock.h"
#include "util/progress.h"

#define BAR_WIDTH 12
#define PLAIN_INTERVAL_MS 5000

static struct
{
	const char *verb;
	uint32 total;
	bool quiet;
	bool terminal;
	double started;
	double last_line;
	int drawn; /* columns that the bar now covers */
} meter;

/* Begins a meter, which shows nothing if "quiet". */
void
progress_start(const char *verb, uint32 total, bool quiet)
{
	meter.quiet = quiet;
	meter.verb = verb;
	meter.total = total;
	meter.terminal = isatty(STDERR_FILENO);
	meter.started = meter.last_line = clock_ms();
}

/* Makes way for a message. */
void
progress_clear(void)
{
	if (meter.drawn > 0)
		fprintf(stderr, "\r%*s\r", meter.drawn, "");
	meter.drawn = 0;
}

static int
terminal_width(void)
{
	struct winsize size;

	return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

static void
draw(double done, const char *note)
{
	double seconds = Max(clock_ms() - meter.started, 1) / 1000;
	double share = meter.total > 0 ? done / meter.total : 1;
	double rate = done / seconds;
	PQExpBufferData line;

	initPQExpBuffer(&line);
	if (meter.terminal)
	{
		appendPQExpBufferChar(&line, '[');
		for (int i = 0; i < BAR_WIDTH; i++)
			appendPQExpBufferChar(&line, i < (int) (share * BAR_WIDTH) ? '#' : '.');
		appendPQExpBufferChar(&line, ']');
	}
	else
		appendPQExpBuffer(&line, "%s:", meter.verb);
	appendPQExpBuffer(&line, " %u/%u (%d%%), %.*f/s", (uint32) done, meter.total,
					  (int) (share * 100), rate < 10 ? 1 : 0, rate);
	if (done > 0)
	{
		int left = (int) Min((meter.total - done) / rate + 0.5, 999 * 3600);

		appendPQExpBuffer(&line, ", %d:%02d:%02d left", left / 3600, left / 60 % 60, left % 60);
	}
	if (note[0] != '\0')
		appendPQExpBuffer(&line, ", %s", note);

	if (meter.terminal)
	{
		/* A line that wrapped could not be drawn over. */
		int width = Min((int) line.len, terminal_width() - 1);

		fprintf(stderr, "\r%-*.*s", meter.drawn, width, line.data);
		meter.drawn = width;
	}
	else
		fprintf(stderr, "%s\n", line.data);
	fflush(stderr);
	meter.last_line = clock_ms();
	termPQExpBuffer(&line);
}

/* "done" may have a fraction.  "note" is ASCII, and may be empty. */
void
progress_show(double done, const char *note)
{
	if (!meter.quiet && (meter.terminal || clock_ms() - meter.last_line >= PLAIN_INTERVAL_MS))
		draw(done, note);
}

void
progress_finish(double done, const char *note)
{
	if (meter.quiet)
		return;
	draw(done, note);
	if (meter.terminal)
		fputc('\n', stderr);
	meter.drawn = 0;
}
