/*
 * graph.h
 *		The dependencies between the objects of a database.
 */
#ifndef GRAPH_H
#define GRAPH_H

#include "libpq-fe.h"

#include "common/vector.h"

/* Positions in the arrays below.  Position 0 is unused and means "none". */
typedef uint32 NodeId;
typedef uint32 EdgeId;

/* What the far end of an edge is to the near end. */
typedef enum EdgeKind
{
	EDGE_NORMAL,	/* depends on it, and goes only with CASCADE */
	EDGE_PART,		/* goes with it silently, like an index with its table */
	EDGE_INTERNAL,	/* the same, and cannot go alone */
	EDGE_CLONE,		/* its copy on a partition, of an index for example */
	EDGE_PARTITION, /* its partition */
	EDGE_HEIR,		/* inherits from it */
	EDGE_LOCKS		/* no dependent, but a table that dropping it locks */
} EdgeKind;

typedef struct Edge
{
	unsigned int to : 29;
	unsigned int kind : 3;
	EdgeId next;
} Edge;

/* An object, or a column.  There are about ten for a table, so keep it small. */
typedef struct Node
{
	Oid oid;
	int16 column;
	uint8 catalog;		/* see node_catalog() */
	bool internal : 1;	/* to its owner */
	bool extension : 1; /* an extension, or a member of one */
	bool excluded : 1;	/* by --exclude-table */
	bool gone : 1;		/* dropped since the graph was read */
	bool surviving : 1; /* the batch that has claimed it only locks it */
	EdgeId edges;
	NodeId owner; /* what it is a part or a partition of */
	uint32 item;  /* the plan's item that it is, or is a part of */
	uint32 mark;  /* planning: the last walk to reach it; then the job that has claimed it */
} Node;

extern Node *nodes;
extern Edge *edges;
extern uint32 node_count;

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument declares a variable */
#define foreach_edge(edge, node)                                                                   \
	for (const Edge *edge = &edges[nodes[node].edges]; edge != edges; edge = &edges[edge->next])
/* NOLINTEND(bugprone-macro-parentheses) */

extern void graph_load(PGconn *conn, const Vector *schemas);
extern NodeId graph_find(Oid catalog, Oid oid, int column);
extern NodeId graph_add(Oid catalog, Oid oid, int column);
extern Oid node_catalog(NodeId node);
extern bool node_is_relation(NodeId node);
extern NodeId node_whole(NodeId node);
extern NodeId node_host(NodeId node);

#endif /* GRAPH_H */
