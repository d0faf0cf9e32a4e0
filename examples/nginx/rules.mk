# The nginx module, as it is and with prof compiled out. Needs nginx-dev.
NGINX_MODULES = $(BUILD)/nginx/on/objs/ngx_http_prof_module.so \
	$(BUILD)/nginx/out/objs/ngx_http_prof_module.so

$(NGINX_MODULES): $(BUILD)/nginx/%/objs/ngx_http_prof_module.so: $(LIBRARY) \
		$(addprefix examples/nginx/,build.sh config ngx_http_prof_module.c prof.c)
	PROF_DIR='$(CURDIR)' examples/nginx/build.sh $(BUILD)/nginx/$* $(if $(filter out,$*),-DPROF_DISABLE)
