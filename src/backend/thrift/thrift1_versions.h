/* Thrift1 scans and gets give a column's newest cell. The older ones take a call for each column. */
#pragma once

#include "backend/thrift/session.h"

/* Whether the query wants older versions of a family that keeps any. */
gboolean versions_are_wanted(Session *session, const Query *query, gboolean *out_wanted, GError **error);

/* Without a last row that was cut, which the caller of a read drops. `page` may be NULL. */
Cells whole_rows_of(Cells newest, const Page *page);

/* Appends each of `newest` with its older versions, as far as the page's bytes allow. `page` has how the read
 * of `newest` ended, or is NULL for a part of a row, which is appended whole. `lone` may be NULL, or flag the
 * cells that are known to have no older version. */
gboolean versions_fetch(Session *session, const Query *query, Cells newest, const guint8 *lone, Page *page,
                        Batch *batch, GError **error);
