# make bench-peers: one call under prof, gcc -pg and, if it is installed, uftrace.

PEERS = $(BUILD)/bench/peers

.PHONY: bench-peers

bench-peers: $(addprefix $(PEERS)/,plain probed counted)
	@bench/peers/run.sh $(PEERS)

$(PEERS)/plain: PEER_BUILD = -DPROF_DISABLE
$(PEERS)/counted: PEER_BUILD = -DPROF_DISABLE -pg

$(addprefix $(PEERS)/,plain probed counted): bench/peers/calls.c $(LIBRARY)
	@mkdir -p $(@D)
	$(COMPILE) $(PEER_BUILD) $< -o $@
