"""Speed, memory and quality, each as a ratio measured side by side in one run."""
