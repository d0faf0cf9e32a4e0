/* prof in nginx: a span for each request, named by its location, and the directive prof_pages,
 * which serves the pages. The master loads the module, so all workers add to one profile, and it
 * outlives a reload. */
#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include "prof.h"

typedef struct {
    prof_span span;
    ngx_http_request_t *request;
} timed_request;

static void end_request(void *data)
{
    timed_request *timed = data;
    ngx_http_request_t *r = timed->request;
    ngx_http_core_loc_conf_t *location = ngx_http_get_module_loc_conf(r, ngx_http_core_module);

    /* Only now is it known which location answered. */
    if (location->name.len)
        timed->span.section = prof_section_named((char *)location->name.data, location->name.len);
    prof_span_end_noted(&timed->span, (char *)r->uri.data, r->uri.len);
}

/* The span lives in a cleanup of the request's pool: that runs however the request ends and,
 * unlike a module's context, survives internal redirects. */
static ngx_int_t begin_request(ngx_http_request_t *r)
{
    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(r->pool, sizeof(timed_request));
    if (!cleanup)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    timed_request *timed = cleanup->data;
    timed->request = r;
    cleanup->handler = end_request;
    prof_span_begin(&timed->span, PROF_section(no_location));
    return NGX_DECLINED;
}

static int append(void *body, const char *data, size_t len)
{
    void *room = ngx_array_push_n(body, len);
    if (!room)
        return -1;
    ngx_memcpy(room, data, len);
    return 0;
}

/* Answers /any/prefix/PAGE?OPTIONS. `forced` goes last, where nothing can swallow it. */
static ngx_int_t send_page(ngx_http_request_t *r, const char *forced)
{
    if (!(r->method & (NGX_HTTP_GET | NGX_HTTP_HEAD)))
        return NGX_HTTP_NOT_ALLOWED;

    ngx_str_t page = r->uri;
    for (size_t i = 0; i < r->uri.len; i++)
        if (r->uri.data[i] == '/')
            page = (ngx_str_t){r->uri.len - i, r->uri.data + i};

    char *request = ngx_pnalloc(r->pool, page.len + r->args.len + ngx_strlen(forced) + sizeof "?&");
    ngx_array_t *body = ngx_array_create(r->pool, ngx_pagesize, 1);
    if (!request || !body)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    ngx_sprintf((u_char *)request, "%V?%V&%s%Z", &page, &r->args, forced);

    const char *type = prof_content_type(request);
    ngx_uint_t status = type ? NGX_HTTP_OK : NGX_HTTP_NOT_FOUND;
    if (prof_render(request, append, body) != 0) {
        if (errno != EINVAL)
            return NGX_HTTP_INTERNAL_SERVER_ERROR;
        status = type ? NGX_HTTP_BAD_REQUEST : NGX_HTTP_NOT_FOUND;
    }
    if (status != NGX_HTTP_OK)
        type = "text/plain; charset=utf-8"; /* the body says what is wrong */

    ngx_str_t content_type = {ngx_strlen(type), (u_char *)type};
    ngx_http_complex_value_t content = {.value = {body->nelts, body->elts}};
    return ngx_http_send_response(r, status, &content_type, &content);
}

/* Any local user can reach loopback, and the notes are other people's URIs. */
static ngx_int_t send_page_without_notes(ngx_http_request_t *r)
{
    return send_page(r, "notes=off");
}

static ngx_int_t send_page_with_notes(ngx_http_request_t *r)
{
    return send_page(r, "");
}

static char *set_pages(ngx_conf_t *cf, ngx_command_t *command, void *conf)
{
    ngx_http_core_loc_conf_t *location =
        ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);
    const ngx_str_t *words = cf->args->elts;
    if (cf->args->nelts == 1)
        location->handler = send_page_without_notes;
    else if (ngx_strcmp(words[1].data, "with_notes") == 0)
        location->handler = send_page_with_notes;
    else
        return "takes nothing, or \"with_notes\"";
    return NGX_CONF_OK;
}

static ngx_int_t hook_requests(ngx_conf_t *cf)
{
    ngx_http_core_main_conf_t *http = ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);
    ngx_http_handler_pt *handler = ngx_array_push(&http->phases[NGX_HTTP_POST_READ_PHASE].handlers);
    if (!handler)
        return NGX_ERROR;
    *handler = begin_request;
    return NGX_OK;
}

static void tick(ngx_event_t *timer)
{
    prof_tick();
    ngx_add_timer(timer, 1000);
}

/* Any worker may be asked for "last=", so each keeps a history. */
static ngx_int_t start_ticking(ngx_cycle_t *cycle)
{
    /* The debug log takes a timer's data for a connection. A cancelable timer delays no exit. */
    static ngx_connection_t none = {.fd = -1};
    static ngx_event_t timer = {.data = &none, .handler = tick, .cancelable = 1};
    timer.log = cycle->log;
    tick(&timer);
    return NGX_OK;
}

static ngx_command_t commands[] = {
    {.name = ngx_string("prof_pages"),
     .type = NGX_HTTP_LOC_CONF | NGX_CONF_NOARGS | NGX_CONF_TAKE1,
     .set = set_pages},
    ngx_null_command,
};

static ngx_http_module_t context = {.postconfiguration = hook_requests};

ngx_module_t ngx_http_prof_module = {
    NGX_MODULE_V1,
    .ctx = &context,
    .commands = commands,
    .type = NGX_HTTP_MODULE,
    .init_process = start_ticking,
};
