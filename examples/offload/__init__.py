"""Jobs for real GPU offload reports."""
