/*
 * measure.h
 *		What a drop costs on this server, and what the extension has saved.
 */
#ifndef MEASURE_H
#define MEASURE_H

#include "cmd/status/findings.h"

#define MEASURE_ROUNDS 15

/* What a pass costs if nothing was measured. */
#define TYPICAL_PASS_MS_PER_GB 0.6

/* The fastest of the rounds, in milliseconds as the client sees them. */
typedef struct Timings
{
	bool taken;
	double rollback_ms; /* of CREATE TABLE */
	double truncate_ms;
} Timings;

typedef struct Measurement
{
	Timings stock; /* the server by itself */
	Timings ours;
	double floor_ms;  /* the rollback of CREATE VIEW, which has no file and so no pass */
	double pass_ms;	  /* known if the stock timings were taken */
	double saving_ms; /* on a small drop; known likewise */
} Measurement;

typedef struct Saving
{
	int64 passes;
	double pass_ms;
	bool measured; /* or else pass_ms is a typical figure */
	double seconds;
	const char *since;
} Saving;

extern void measure_server(PGconn *conn, const Findings *findings, Measurement *measurement);
extern bool gains_little(const Measurement *measurement);
extern bool estimate_saving(const Findings *findings, const Measurement *measurement,
							Saving *saving);

#endif /* MEASURE_H */
