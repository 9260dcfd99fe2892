/* The earlier name of evt_put_lines(). */
#ifndef EVT_EXPORT_REPORT_H
#define EVT_EXPORT_REPORT_H

#include "export/text.h"

#define evt_report_warnings evt_put_lines

#endif
