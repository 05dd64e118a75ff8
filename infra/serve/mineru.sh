# MinerU2.5-Pro. Its logits processor, which bans long repeats, needs a vLLM from 0.19.1 to 0.28.
port=8101
requirements=(vllm==0.26.0 mineru-vl-utils==2.0.7)

serve() {
  exec vllm serve opendatalab/MinerU2.5-Pro-2605-1.2B \
    --host "$host" --port "$port" --gpu-memory-utilization "$memory" \
    --logits-processors mineru_vl_utils:MinerULogitsProcessor \
    --mm-processor-cache-gb 0  # no image comes twice, so a cache only grows
}
