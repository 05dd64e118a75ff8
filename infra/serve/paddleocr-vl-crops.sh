# PaddleOCR-VL-1.6, which reads crops for the pipeline in paddleocr-vl.sh.
# That sends image sizes with each request: vLLM 0.36 refuses them without --trust-request-mm-kwargs.
port=8112
requirements=(vllm==0.26.0)

serve() {
  exec vllm serve PaddlePaddle/PaddleOCR-VL-1.6 \
    --host 127.0.0.1 --port "$port" --gpu-memory-utilization "$memory" \
    --trust-remote-code --max-num-batched-tokens 16384 \
    --no-enable-prefix-caching --mm-processor-cache-gb 0
}
