"""The buyers, their policies and the typing tool."""
