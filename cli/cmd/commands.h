/*
 * commands.h
 *		The commands.  Each has a file or a folder here, with its options and its help.
 */
#ifndef COMMANDS_H
#define COMMANDS_H

#include "util/command.h"

extern const Command drop_command;
extern const Command trash_command;
extern const Command restore_command;
extern const Command purge_command;
extern const Command trim_command;
extern const Command space_command;
extern const Command status_command;

#endif /* COMMANDS_H */
