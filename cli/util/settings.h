/*
 * settings.h
 *		The settings that most commands have, and their options.
 */
#ifndef SETTINGS_H
#define SETTINGS_H

#include "cli.h"
#include "util/options.h"

/* Written only while the command line is parsed. */
typedef struct Settings
{
	ConnParams connection;
	const char *role;
	bool all;
	SimpleStringList excluded_databases; /* patterns; databases_list() marks those that match */
	const char *maintenance_db;
	bool chooses_databases; /* as its objects; the command then applies the exclusions itself */

	bool dry_run;
	int jobs;
	int lock_timeout_ms;

	bool json;
	bool quiet;
	bool verbose;

	SimpleStringList given; /* the full name of each option on the command line */
} Settings;

#define DEFAULT_SETTINGS                                                                           \
	{                                                                                              \
		.jobs = 1, .lock_timeout_ms = 100                                                          \
	}

/* Each fills a Settings.  Every command takes the first two without asking. */
extern const OptionGroup connection_options;
extern const OptionGroup general_options;	/* --json */
extern const OptionGroup all_options;		/* --all, --exclude-database, --maintenance-db */
extern const OptionGroup work_options;		/* --dry-run, --jobs, --lock-timeout */
extern const OptionGroup verbosity_options; /* --quiet, --verbose */

extern void set_database(const Option *option, void *field, const char *value);

#endif /* SETTINGS_H */
