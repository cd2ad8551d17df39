/* A folder of files as a job's target. Readers hand their pages straight to it, so each encodes and
 * compresses its own, and the pages of a range stay in order. */
#pragma once

#include "engine/job.h"

#define STAGING_SUFFIX ".partial"
#include "engine/item.h"

/* Before the state is opened: checks the folder and the format, and applies --since-export. `source` is the
 * table as job states know it. */
Export *export_open(Job *job, const char *source, GError **error);
void export_free(Export *export);
const char *export_path(const Export *export);

/* Once the state is bound: takes up the unfinished export, or starts one. */
gboolean export_prepare(Export *export, GError **error);

/* Any number of threads may call these two. The first takes the item. */
gboolean export_take(Export *export, Item *item, GError **error);
gboolean export_end_range(Export *export, const KeyRange *range, GError **error);

/* Finishes the parts that are open, so that a later run need not redo them. */
gboolean export_save_place(Export *export, GError **error);

/* Names the parts, writes the manifest, and gives the folder its final name. */
gboolean export_publish(Export *export, GError **error);

/* Differs between exports whose parts must not be mixed. */
const char *export_purpose(const Export *export);
