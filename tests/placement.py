"""What of a graph would leave a GPU, read from TensorFlow's list of kernels. Asking needs no GPU."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

_READ_ONLY_SHAPES = ("Shape", "ShapeN", "Size", "Rank")
# The host must wait for the device, to learn how large the result is or what to run next.
_WAITING = ("Where", "Unique", "UniqueV2", "DynamicPartition", "If", "StatelessIf", "While", "StatelessWhile")


def host_operations(graph: tf.Graph) -> Counter[str]:
    """Those that need a batch or a weight on the host, by type. Shapes are always there, and cost nothing."""
    data, found = {tensor.name for tensor in graph.inputs}, Counter[str]()
    for operation in graph.get_operations():
        given = [tensor.name in data for tensor in operation.inputs]
        if not any(given) or operation.type in _READ_ONLY_SHAPES:
            continue
        kernel, definition = _gpu_kernel(operation), op_def_registry.get(operation.type)
        on_host = kernel.host_memory_arg if kernel else ()
        inputs, outputs = (_names(operation, own) for own in (definition.input_arg, definition.output_arg))
        data.update(
            tensor.name
            for name, tensor in zip(outputs, operation.outputs, strict=True)
            if name not in on_host
        )
        if operation.type != "Identity" and (  # which leaves a tensor where it is
            kernel is None
            or operation.type in _WAITING
            or any(
                is_data and name in on_host and tensor.dtype != tf.resource
                for is_data, name, tensor in zip(given, inputs, operation.inputs, strict=True)
            )
        ):
            found[operation.type] += 1
    return found


def _gpu_kernel(operation: tf.Operation) -> Any:
    attributes = operation.node_def.attr
    fitting = [
        kernel
        for kernel in kernels.get_registered_kernels_for_op(operation.type).kernel
        if kernel.device_type in ("GPU", "DEFAULT")
        and not kernel.label
        and all(
            attributes[own.name].type in types
            for own in kernel.constraint
            if (types := own.allowed_values.list.type)
        )
    ]
    return max(fitting, key=lambda kernel: (kernel.device_type == "GPU", kernel.priority), default=None)


def _names(operation: tf.Operation, arguments: Any) -> Iterator[str]:
    """One for each tensor, as an argument may stand for a list."""
    attributes = operation.node_def.attr
    for argument in arguments:
        if argument.type_list_attr:
            yield from [argument.name] * len(attributes[argument.type_list_attr].list.type)
        else:
            yield from [argument.name] * (attributes[argument.number_attr].i if argument.number_attr else 1)
