# PaddleOCR-VL's pipeline: finds the layout, and sends each crop to the model's own server.
# The layout model runs on the CPU, since PaddlePaddle's GPU build is only on its maker's index.
port=8102
requirements=('paddlex[ocr,genai-client,serving]==3.8.0' paddlepaddle==3.3.1)
needs=paddleocr-vl-crops
on_gpu=no

# The maker's own settings, with the one change that no flag can make.
prepare() {
  python - "$folder/pipeline.yaml" <<'PYTHON'
import sys

import yaml
from paddlex.inference.pipelines import get_pipeline_path

with open(get_pipeline_path("PaddleOCR-VL-1.6")) as file:
    config = yaml.safe_load(file)
config["SubModules"]["VLRecognition"]["genai_config"] = {
    "backend": "vllm-server",
    "server_url": "http://127.0.0.1:8112/v1",
    "client_kwargs": {"model_name": "PaddlePaddle/PaddleOCR-VL-1.6"},
}
with open(sys.argv[1], "w") as file:
    yaml.safe_dump(config, file)
PYTHON
}

serve() {
  exec paddlex --serve --pipeline "$folder/pipeline.yaml" --device cpu \
    --host "$host" --port "$port"
}
