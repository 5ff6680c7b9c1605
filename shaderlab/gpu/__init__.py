"""Targets, drivers, device support and the Vulkan worker."""
