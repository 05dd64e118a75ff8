# dots.mocr. The context holds its largest page, of 14,400 tokens, and a reply of 16,384.
port=8103
requirements=(vllm==0.11.0 transformers==4.57.1)  # the vLLM that its makers name

serve() {
  # Given a message in parts, its chat template drops the role markers and garbles replies.
  exec vllm serve rednote-hilab/dots.mocr \
    --host "$host" --port "$port" --gpu-memory-utilization "$memory" \
    --trust-remote-code --chat-template-content-format string \
    --max-model-len 32768 --mm-processor-cache-gb 0
}
