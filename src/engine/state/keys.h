/* The named values of a job state. Names and numbers are part of its format. */
#pragma once

/* What the state is tied to. */
#define KEY_SOURCE "source"
#define KEY_TARGET "target"
#define KEY_SELECTION "selection"
#define KEY_RENAMES "renames" /* that part of the selection */
#define KEY_TABLE_ID "table id"
#define KEY_SINCE "since"
#define KEY_UNTIL "until"
#define KEY_RULES "rules" /* the Policy, doubled, plus 1 for --raw */

/* As last typed, for `hbferry status`. */
#define KEY_SOURCE_ADDRESS "source address"
#define KEY_TARGET_ADDRESS "target address"
#define KEY_SHARD_GROUP "shard group" /* equal for shards that together cover the selection */
#define KEY_SHARD "shard"
#define KEY_SHARDS "shards" /* 0 for a job that is not sharded */

#define KEY_OPEN_PASS "open pass" /* the purpose of the full pass that is under way, or "" */
#define KEY_SHARE "share"         /* how much of it is finished, in SHARE_UNITS */
#define SHARE_UNITS 1e15
#define KEY_PASS_CELLS "pass cells"
#define KEY_COPIED "copied" /* a full pass has ended under these rules */
#define KEY_CELLS "cells"   /* the size of the job at that time */
#define KEY_LAST_SWEEP "last sweep"
#define KEY_ADOPTS "adopts"       /* the ledger has yet to take in its relatives' */
#define KEY_DELIVERED "delivered" /* the ledger knows of a cell on the target */

/* Why a full pass runs. An unfinished one is resumed only for the same purpose. */
#define PURPOSE_COPY "copy"
#define PURPOSE_SWEEP "sweep"
#define PURPOSE_BACKGROUND "background sweep"
#define PURPOSE_CUTOVER "cutover" /* never resumed: it must see the tables as they are now */

#define KEY_MARK "mark" /* ms: every source write stamped before it has been merged */
#define KEY_NEWEST_SEEN "newest seen"

#define KEY_STAMPED_INPUT "stamped input" /* the digest of the text that was last imported */
#define KEY_STAMP "stamp"                 /* the timestamp that its cells got */
#define KEY_EARLIER_STAMP "earlier stamp" /* how many there were; with an index behind it, one of them */
#define KEY_EXPORT "export"               /* the id and the format of the export under way */
/* Their number. Each is under this name, a space and its index. */
#define KEY_EXPORTED_FILES "exported files"

#define KEY_CUTOVER "cutover"

typedef enum {
    CUTOVER_NONE = 0,
    CUTOVER_FROZEN = 1,
    CUTOVER_SWITCHING = 2,
    CUTOVER_SWITCHED = 3, /* a sweep is still due */
    CUTOVER_DONE = 4,
} CutoverStage;

/* The rounds that `bulkload` has finished. With a file's hash behind it: the last round to load the file. */
#define KEY_LOADED "loaded"
