/*
 * advice.h
 *		What an administrator should change, or know.
 */
#ifndef ADVICE_H
#define ADVICE_H

#include "cmd/status/measure.h"

typedef struct Advice
{
	const char *code; /* part of the JSON format */
	char *text;
} Advice;

typedef struct AdviceList
{
	Advice *items;
	uint32 count;
	uint32 capacity;
} AdviceList;

extern void advice_give(const Findings *findings, const Measurement *measurement,
						AdviceList *advice);

#endif /* ADVICE_H */
