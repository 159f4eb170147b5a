"""From a store's findings to summaries, tables, the report and MLflow. No model is loaded."""
