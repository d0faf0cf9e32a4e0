-- For wrk: each request adds 1 to the key, so the store itself counts what was served.
wrk.method = "POST"
