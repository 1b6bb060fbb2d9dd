/*
 * graph.h
 *		The dependencies between the objects of a database.
 */
#ifndef GRAPH_H
#define GRAPH_H

#include "libpq-fe.h"

#include "util/vector.h"

/* Positions in the arrays of a Graph.  Position 0 is unused and means "none". */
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
	EDGE_CHILD,		/* inherits from it */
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
	bool partition : 1; /* of its owner */
	bool clone : 1;		/* the far end of an EDGE_CLONE */
	bool extension : 1; /* an extension, or a member of one */
	bool excluded : 1;	/* by --exclude-table */
	bool shed : 1;		/* removed by detaching its item; see adopt_key_copies() */
	bool gone : 1;		/* dropped since the graph was read */
	EdgeId edges;
	NodeId owner; /* what it is a part or a partition of */
	uint32 item;  /* the plan's item that answers for it: itself, or its table */
} Node;

typedef struct Graph
{
	Node *nodes;
	uint32 node_count;
	uint32 node_capacity;
	Edge *edges;
	uint32 edge_count;
	uint32 edge_capacity;
	Vector catalogs;

	/* An open hash table of bare positions, a third the size of a simplehash.h one. */
	NodeId *slots;
	uint32 slot_count;
} Graph;

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument declares a variable */
#define foreach_edge(edge, graph, node)                                                            \
	for (const Edge *edge = &(graph)->edges[(graph)->nodes[node].edges]; edge != (graph)->edges;   \
		 edge = &(graph)->edges[edge->next])
/* NOLINTEND(bugprone-macro-parentheses) */

extern void graph_load(Graph *graph, PGconn *conn, const Vector *schemas);
extern NodeId graph_find(const Graph *graph, Oid catalog, Oid oid, int column);
extern NodeId graph_add(Graph *graph, Oid catalog, Oid oid, int column);
extern Oid node_catalog(const Graph *graph, NodeId node);
extern bool node_is_relation(const Graph *graph, NodeId node);
extern NodeId node_whole(const Graph *graph, NodeId node);
extern NodeId enclosing_relation(const Graph *graph, NodeId node);

#endif /* GRAPH_H */
