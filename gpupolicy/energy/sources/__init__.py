"""Where power readings come from: live nodes, CSV logs and Prometheus."""
