/*
 * prompt.h
 *		Asking the user before anything is changed.
 */
#ifndef PROMPT_H
#define PROMPT_H

#include "report/wording.h"

extern FILE *prompt_open(const Wording *words, bool stdin_is_taken);
extern void prompt_forget_input(FILE *terminal);
extern void prompt_confirm(FILE *terminal, const Wording *words);

#endif /* PROMPT_H */
