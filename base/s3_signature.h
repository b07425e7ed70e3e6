/* AWS Signature Version 4, for S3. libcurl's own leaves session tokens unsigned before 7.86. */
#ifndef GAIA_BASE_S3_SIGNATURE_H
#define GAIA_BASE_S3_SIGNATURE_H

#include "base/http.h"

#include <time.h>

/* Appends the request's own headers, and those that sign it. Its URL must need no more escaping. */
void s3_signature_headers(const struct http_request *request, time_t now, struct strvec *headers);

#endif
