"""What readers produce and what rules, codegen and reports consume."""
