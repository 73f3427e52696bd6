"""Imported only by the fork server, which must stay single-threaded. Workers inherit its state."""

import gc
import os
import signal
from importlib import import_module

signal.signal(signal.SIGINT, signal.SIG_IGN)  # the batch process handles Ctrl-C
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["JE_ARROW_MALLOC_CONF"] = "background_thread:false"  # pyarrow's allocator

gc.disable()  # imports make many objects and little garbage
import_module("reportgen.batching.process_executor")
import_module("reportgen.batching.worker").prepare_worker()
gc.freeze()
gc.enable()
