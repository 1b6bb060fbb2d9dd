/*
 * wording.h
 *		The words in which reports speak of an action.
 */
#ifndef WORDING_H
#define WORDING_H

/* All but the question are in lower case. */
typedef struct Wording
{
	const char *verb;	  /* "drop" */
	const char *ongoing;  /* "dropping" */
	const char *done;	  /* "dropped"; also the status in the JSON and the log */
	const char *question; /* "Drop them? This cannot be undone." */
} Wording;

#endif /* WORDING_H */
